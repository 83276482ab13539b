# The publications behind the built-in plugins, by BibTeX key. `for` names plugins, and `checkpoints` has
# parts of checkpoints' names. Everything else but `type` is a BibTeX field.

naini2024generalization:
  for: [benchmark]
  type: inproceedings
  author: Naini, Abinay Reddy and Kohler, Mary A. and Richerson, Elizabeth and Robinson, Donita and Busso, Carlos
  title: Generalization of Self-Supervised Learning-Based Representations for Cross-Domain Speech Emotion Recognition
  booktitle: IEEE International Conference on Acoustics, Speech and Signal Processing (ICASSP)
  year: 2024

# Corpora

burkhardt2005emodb:
  for: [emodb]
  type: inproceedings
  author: Burkhardt, Felix and Paeschke, Astrid and Rolfes, Miriam and Sendlmeier, Walter F. and Weiss, Benjamin
  title: A Database of {German} Emotional Speech
  booktitle: Interspeech
  pages: 1517--1520
  year: 2005
livingstone2018ravdess:
  for: [ravdess]
  type: article
  author: Livingstone, Steven R. and Russo, Frank A.
  title: >-
    The {Ryerson Audio-Visual Database of Emotional Speech and Song (RAVDESS)}: A Dynamic, Multimodal Set of
    Facial and Vocal Expressions in {North American English}
  journal: PLoS ONE
  volume: 13
  number: 5
  pages: e0196391
  year: 2018
  doi: 10.1371/journal.pone.0196391
christop2024nemo:
  for: [nemo]
  type: inproceedings
  author: Christop, Iwona
  title: "{nEMO}: Dataset of Emotional Speech in {Polish}"
  booktitle: Joint International Conference on Computational Linguistics, Language Resources and Evaluation (LREC-COLING)
  pages: 12111--12116
  year: 2024
pichorafuller2020tess:
  for: [tess]
  type: misc
  author: Pichora-Fuller, M. Kathleen and Dupuis, Kate
  title: "{Toronto} Emotional Speech Set ({TESS})"
  howpublished: Scholars Portal Dataverse
  year: 2020
  doi: 10.5683/SP2/E8H2MF
hjuler2025emotale:
  for: [emotale]
  type: inproceedings
  author: Hjuler, Maja J. and Skat-R{\o}rdam, Harald V. and Clemmensen, Line H. and Das, Sneha
  title: "{EmoTale}: An Enacted Speech-emotion Dataset in {Danish}"
  booktitle: IEEE Automatic Speech Recognition and Understanding Workshop (ASRU)
  year: 2025
cao2014cremad:
  for: [crema_d]
  type: article
  author: Cao, Houwei and Cooper, David G. and Keutmann, Michael K. and Gur, Ruben C. and Nenkova, Ani and Verma, Ragini
  title: "{CREMA-D}: Crowd-Sourced Emotional Multimodal Actors Dataset"
  journal: IEEE Transactions on Affective Computing
  volume: 5
  number: 4
  pages: 377--390
  year: 2014
retta2023ased:
  for: [ased]
  type: article
  author: >-
    Retta, Ephrem Afele and Almekhlafi, Eiad and Sutcliffe, Richard and Mhamed, Mustafa and Ali, Haider and
    Feng, Jun
  title: A New {Amharic} Speech Emotion Dataset and Classification Benchmark
  journal: ACM Transactions on Asian and Low-Resource Language Information Processing
  year: 2023
  doi: 10.1145/3529759
latif2018urdu:
  for: [urdu]
  type: misc
  author: Latif, Siddique and Qayyum, Adnan and Usman, Muhammad and Qadir, Junaid
  title: "Cross Lingual Speech Emotion Recognition: {Urdu} vs. {Western} Languages"
  howpublished: arXiv:1812.10411
  year: 2018
paccotacya2022quechua:
  for: [quechua]
  type: article
  author: >-
    Paccotacya-Yanque, Rosa Y. G. and Huanca-Anquise, Candy A. and Escalante-Calcina, Judith and
    Ramos-Lovon, Wilber R. and Cuno-Parari, Alvaro E.
  title: A Speech Corpus of {Quechua Collao} for Automatic Dimensional Emotion Recognition
  journal: Scientific Data
  volume: 9
  pages: 778
  year: 2022
  doi: 10.1038/s41597-022-01855-9
lotfian2019podcast:
  for: [msp_podcast]
  type: article
  author: Lotfian, R. and Busso, C.
  title: Building Naturalistic Emotionally Balanced Speech Corpus by Retrieving Emotional Speech from Existing Podcast Recordings
  journal: IEEE Transactions on Affective Computing
  volume: 10
  number: 4
  pages: 471--483
  year: 2019
busso2017improv:
  for: [msp_improv]
  type: article
  author: Busso, C. and Parthasarathy, S. and Burmania, A. and AbdelWahab, M. and Sadoughi, N. and Mower Provost, E.
  title: "{MSP-IMPROV}: An Acted Corpus of Dyadic Interactions to Study Emotion Perception"
  journal: IEEE Transactions on Affective Computing
  volume: 8
  number: 1
  pages: 67--80
  year: 2017
busso2008iemocap:
  for: [iemocap]
  type: article
  author: >-
    Busso, Carlos and Bulut, Murtaza and Lee, Chi-Chun and Kazemzadeh, Abe and Mower, Emily and Kim, Samuel and
    Chang, Jeannette N. and Lee, Sungbok and Narayanan, Shrikanth S.
  title: "{IEMOCAP}: Interactive Emotional Dyadic Motion Capture Database"
  journal: Language Resources and Evaluation
  volume: 42
  number: 4
  pages: 335--359
  year: 2008
  doi: 10.1007/s10579-008-9076-6
grimm2008vam:
  for: [vam]
  type: inproceedings
  author: Grimm, Michael and Kroschel, Kristian and Narayanan, Shrikanth
  title: The {Vera am Mittag} {German} Audio-Visual Emotional Speech Database
  booktitle: IEEE International Conference on Multimedia and Expo (ICME)
  year: 2008
naini2024whiser:
  for: [whiser]
  type: inproceedings
  author: Naini, Abinay Reddy and others
  title: "{WHiSER}: {White House} Tapes Speech Emotion Recognition Corpus"
  booktitle: Interspeech
  year: 2024

# Models

chen2022wavlm:
  for: [wavlm]
  checkpoints: [wavlm]
  type: article
  author: >-
    Chen, S. and Wang, C. and Chen, Z. and Wu, Y. and Liu, S. and Chen, Z. and Li, J. and Kanda, N. and
    Yoshioka, T. and Xiao, X. and Wu, J. and Zhou, L. and Ren, S. and Qian, Y. and Qian, Y. and Wu, J. and
    Zeng, M. and Yu, X. and Wei, F.
  title: "{WavLM}: Large-Scale Self-Supervised Pre-Training for Full Stack Speech Processing"
  journal: IEEE Journal of Selected Topics in Signal Processing
  volume: 16
  number: 6
  pages: 1505--1518
  year: 2022
baevski2020wav2vec:
  for: [wav2vec2]
  checkpoints: [wav2vec2]
  type: inproceedings
  author: Baevski, Alexei and Zhou, Yuhao and Mohamed, Abdelrahman and Auli, Michael
  title: "{wav2vec} 2.0: A Framework for Self-Supervised Learning of Speech Representations"
  booktitle: Advances in Neural Information Processing Systems (NeurIPS)
  volume: 33
  pages: 12449--12460
  year: 2020
hsu2021robust:
  checkpoints: [wav2vec2-large-robust]
  type: misc
  author: >-
    Hsu, W.-N. and Sriram, A. and Baevski, A. and Likhomanenko, T. and Xu, Q. and Pratap, V. and Kahn, J. and
    Lee, A. and Collobert, R. and Synnaeve, G. and Auli, M.
  title: "Robust {wav2vec} 2.0: Analyzing Domain Shift in Self-Supervised Pre-Training"
  howpublished: arXiv:2104.01027
  year: 2021
hsu2021hubert:
  for: [hubert]
  checkpoints: [hubert]
  type: article
  author: >-
    Hsu, Wei-Ning and Bolte, Benjamin and Tsai, Yao-Hung Hubert and Lakhotia, Kushal and
    Salakhutdinov, Ruslan and Mohamed, Abdelrahman
  title: "{HuBERT}: Self-Supervised Speech Representation Learning by Masked Prediction of Hidden Units"
  journal: IEEE/ACM Transactions on Audio, Speech, and Language Processing
  volume: 29
  pages: 3451--3460
  year: 2021
baevski2022data2vec:
  for: [data2vec]
  checkpoints: [data2vec]
  type: inproceedings
  author: Baevski, A. and Hsu, W.-N. and Xu, Q. and Babu, A. and Gu, J. and Auli, M.
  title: "{data2vec}: A General Framework for Self-Supervised Learning in Speech, Vision and Language"
  booktitle: International Conference on Machine Learning (ICML)
  pages: 1298--1312
  year: 2022
radford2023whisper:
  for: [whisper]
  checkpoints: [whisper]
  type: inproceedings
  author: Radford, Alec and Kim, Jong Wook and Xu, Tao and Brockman, Greg and McLeavey, Christine and Sutskever, Ilya
  title: Robust Speech Recognition via Large-Scale Weak Supervision
  booktitle: International Conference on Machine Learning (ICML)
  pages: 28492--28518
  year: 2023
wagner2023dawn:
  checkpoints: [wav2vec2-large-robust-12-ft-emotion-msp-dim]
  type: article
  author: >-
    Wagner, Johannes and Triantafyllopoulos, Andreas and Wierstorf, Hagen and Schmitt, Maximilian and
    Burkhardt, Felix and Eyben, Florian and Schuller, Bj{\"o}rn W.
  title: "Dawn of the Transformer Era in Speech Emotion Recognition: Closing the Valence Gap"
  journal: IEEE Transactions on Pattern Analysis and Machine Intelligence
  volume: 45
  number: 9
  pages: 10745--10759
  year: 2023
eyben2016gemaps:
  for: [egemaps]
  type: article
  author: >-
    Eyben, Florian and Scherer, Klaus R. and Schuller, Bj{\"o}rn W. and Sundberg, Johan and
    Andr{\'e}, Elisabeth and Busso, Carlos and Devillers, Laurence Y. and Epps, Julien and Laukka, Petri and
    Narayanan, Shrikanth S. and Truong, Khiet P.
  title: The {Geneva Minimalistic Acoustic Parameter Set (GeMAPS)} for Voice Research and Affective Computing
  journal: IEEE Transactions on Affective Computing
  volume: 7
  number: 2
  pages: 190--202
  year: 2016
eyben2010opensmile:
  for: [egemaps]
  type: inproceedings
  author: Eyben, Florian and W{\"o}llmer, Martin and Schuller, Bj{\"o}rn
  title: "{openSMILE}: The {Munich} Versatile and Fast Open-Source Audio Feature Extractor"
  booktitle: ACM International Conference on Multimedia
  pages: 1459--1462
  year: 2010
yang2021superb:
  for: [s3prl, pooling]
  type: inproceedings
  author: >-
    Yang, Shu-wen and Chi, Po-Han and Chuang, Yung-Sung and Lai, Cheng-I Jeff and Lakhotia, Kushal and
    Lin, Yist Y. and Liu, Andy T. and Shi, Jiatong and Chang, Xuankai and Lin, Guan-Ting and
    Huang, Tzu-Hsien and Tseng, Wei-Cheng and Lee, Ko-tik and Liu, Da-Rong and Huang, Zili and Dong, Shuyan and
    Li, Shang-Wen and Watanabe, Shinji and Mohamed, Abdelrahman and Lee, Hung-yi
  title: "{SUPERB}: Speech Processing Universal {PERformance} Benchmark"
  booktitle: Interspeech
  pages: 1194--1198
  year: 2021
  doi: 10.21437/Interspeech.2021-1775

# Methods

ganin2016adversarial:
  for: [ada, adversarial]
  type: article
  author: >-
    Ganin, Yaroslav and Ustinova, Evgeniya and Ajakan, Hana and Germain, Pascal and Larochelle, Hugo and
    Laviolette, Fran{\c{c}}ois and Marchand, Mario and Lempitsky, Victor
  title: Domain-Adversarial Training of Neural Networks
  journal: Journal of Machine Learning Research
  volume: 17
  number: 59
  pages: 1--35
  year: 2016
abdelwahab2018adversarial:
  for: [ada]
  type: article
  author: Abdelwahab, M. and Busso, C.
  title: Domain Adversarial for Acoustic Emotion Recognition
  journal: IEEE/ACM Transactions on Audio, Speech, and Language Processing
  volume: 26
  number: 12
  pages: 2423--2435
  year: 2018
rasmus2015ladder:
  for: [dal]
  type: inproceedings
  author: Rasmus, A. and Berglund, M. and Honkala, M. and Valpola, H. and Raiko, T.
  title: Semi-Supervised Learning with Ladder Networks
  booktitle: Advances in Neural Information Processing Systems (NIPS)
  pages: 3546--3554
  year: 2015
parthasarathy2020ladder:
  for: [dal]
  type: article
  author: Parthasarathy, S. and Busso, C.
  title: Semi-Supervised Speech Emotion Recognition with Ladder Networks
  journal: IEEE/ACM Transactions on Audio, Speech, and Language Processing
  volume: 28
  pages: 2697--2709
  year: 2020
sun2016coral:
  for: [coral]
  type: inproceedings
  author: Sun, Baochen and Saenko, Kate
  title: "Deep {CORAL}: Correlation Alignment for Deep Domain Adaptation"
  booktitle: European Conference on Computer Vision (ECCV) Workshops
  pages: 443--450
  year: 2016
long2015transferable:
  for: [mmd]
  type: inproceedings
  author: Long, Mingsheng and Cao, Yue and Wang, Jianmin and Jordan, Michael
  title: Learning Transferable Features with Deep Adaptation Networks
  booktitle: International Conference on Machine Learning (ICML)
  pages: 97--105
  year: 2015
hu2022lora:
  for: [lora]
  type: inproceedings
  author: >-
    Hu, Edward J. and Shen, Yelong and Wallis, Phillip and Allen-Zhu, Zeyuan and Li, Yuanzhi and Wang, Shean and
    Wang, Lu and Chen, Weizhu
  title: "{LoRA}: Low-Rank Adaptation of Large Language Models"
  booktitle: International Conference on Learning Representations (ICLR)
  year: 2022
okabe2018attentive:
  for: [pooling]
  type: inproceedings
  author: Okabe, Koji and Koshinaka, Takafumi and Shinoda, Koichi
  title: Attentive Statistics Pooling for Deep Speaker Embedding
  booktitle: Interspeech
  year: 2018
